package saved

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Part is what one page of a list adds to a snapshot. A workload's spec and its pods come in different parts.
type Part struct {
	Snapshot
	// Runs are the batch pods that have succeeded.
	Runs []Run `json:"runs,omitempty"`
	// Attached names the volumes that are attached to a node.
	Attached []string `json:"attached,omitempty"`
	// EphemeralClaims are those that end with their pods, as namespace/name.
	EphemeralClaims []string `json:"ephemeralClaims,omitempty"`
}

// Run is the time that a pod of a workload took to succeed.
type Run struct {
	Workload string `json:"workload"`
	Seconds  int    `json:"seconds"`
}

// A parcel is full long before Lambda's limit of 6 MB on an answer, so that one more page fits, in base64.
// The number of pages keeps an invocation short.
const (
	fullParcel    = 1 << 20
	largestParcel = 4 << 20
	mostPages     = 25
)

// Pack compresses the parts that next returns, until there are no more or the parcel is full.
func Pack(next func() (part Part, more bool, err error)) ([]byte, error) {
	var parcel bytes.Buffer
	zipper := gzip.NewWriter(&parcel)
	for pages, more := 0, true; more && pages < mostPages && parcel.Len() < fullParcel; pages++ {
		var part Part
		var err error
		if part, more, err = next(); err != nil {
			return nil, err
		}
		if err := errors.Join(json.NewEncoder(zipper).Encode(part), zipper.Flush()); err != nil {
			return nil, err
		}
	}
	if parcel.Len() > largestParcel {
		return nil, fmt.Errorf("one page of objects makes an answer of %d MiB, which is too large", parcel.Len()>>20)
	}
	err := zipper.Close()
	return parcel.Bytes(), err
}

// Collect makes a snapshot of parcel after parcel. The first place is empty, and so is the one after the last.
func Collect(ask func(place string) (parcel []byte, next string, err error)) (*Snapshot, error) {
	var parts []Part
	for place, more := "", true; more; more = place != "" {
		parcel, next, err := ask(place)
		if err != nil {
			return nil, err
		}
		unpacked, err := unpack(parcel)
		if err != nil {
			return nil, fmt.Errorf("read a part of the snapshot: %w", err)
		}
		parts, place = append(parts, unpacked...), next
	}
	return assemble(parts), nil
}

func unpack(parcel []byte) ([]Part, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(parcel))
	if err != nil {
		return nil, err
	}
	var parts []Part
	for decoder := json.NewDecoder(unzipped); ; {
		var part Part
		if err := decoder.Decode(&part); errors.Is(err, io.EOF) {
			return parts, nil
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}
