package saved

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"
)

// MaxSize is the size of the largest snapshot, in bytes of UTF-8.
const MaxSize = 256 << 20

// ErrNotSnapshot is Parse's answer to another kind of file.
var ErrNotSnapshot = errors.New("is not a snapshot")

var errTooLarge = fmt.Errorf("is larger than %d MiB, the limit for a snapshot", MaxSize>>20)

// Write writes all of the snapshot, or nothing.
func (s *Snapshot) Write(out io.Writer) error {
	text, err := json.MarshalIndent(s, "", " ")
	if err != nil {
		return err
	}
	if len(text) >= MaxSize {
		return fmt.Errorf("the cluster's snapshot %w", errTooLarge)
	}
	_, err = out.Write(append(text, '\n'))
	return err
}

// ReadText reads a file as UTF-8, unless a byte order mark says otherwise, as one from PowerShell does.
func ReadText(in io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if len(text) > MaxSize {
		return nil, errTooLarge
	}
	if bytes.HasPrefix(text, []byte("\x1f\x8b")) {
		return nil, errors.New("is compressed; unpack it with gunzip")
	}
	return text, err
}

// Parse reads and checks a snapshot. Its errors read as the end of a sentence about the file.
func Parse(text []byte) (*Snapshot, error) {
	if !bytes.Contains(text, []byte(`"noderollSnapshot"`)) {
		return nil, ErrNotSnapshot
	}
	// The version is read by itself, since a newer format may differ in any other way.
	var version struct {
		Format int `json:"noderollSnapshot"`
	}
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&version); err != nil {
		return nil, damaged(text, err)
	}
	if version.Format > Format {
		return nil, fmt.Errorf("is a snapshot of format %d, and this noderoll reads up to format %d; upgrade noderoll",
			version.Format, Format)
	}
	s := &Snapshot{}
	badKeys, err := strictjson.UnmarshalStrict(text, s)
	if err = cmp.Or(err, cmp.Or(badKeys...)); err != nil {
		return nil, damaged(text, err)
	}
	if err := s.validate(); err != nil {
		return nil, Damaged(err)
	}
	return s, nil
}

// Damaged is the error for a snapshot with the fault.
func Damaged(fault error) error {
	return fmt.Errorf("is a damaged snapshot: %w; correct it, or take it again with noderoll snapshot", fault)
}

// damaged puts a decoder's error in the file's terms.
func damaged(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it ends too soon")
	} else if ofSyntax, offset := strictjson.SyntaxErrorOffset(err); ofSyntax {
		err = fmt.Errorf("line %d: %w", line(offset), err)
	} else if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		err = fmt.Errorf("%s cannot be this %.40s", cmp.Or(mismatch.Field, "a snapshot"), mismatch.Value)
	} else {
		err = fmt.Errorf("%.200s", bytes.TrimPrefix([]byte(err.Error()), []byte("json: ")))
	}
	return Damaged(err)
}
