package trial

import (
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"
)

// row is an entry as stored. Every step reads and writes a rotation's item, and with thousands of workloads JSON
// objects would take most of that time.
type row struct {
	Key uint32
	Entry
}

// MarshalText writes the rows in the order of their keys, so that equal records are stored alike.
func (r Record) MarshalText() ([]byte, error) {
	rows := make([]row, 0, len(r))
	for _, key := range slices.Sorted(maps.Keys(r)) {
		rows = append(rows, row{key, r[key]})
	}
	packed, err := binary.Append(nil, binary.BigEndian, rows)
	return base64.StdEncoding.AppendEncode(nil, packed), err
}

// UnmarshalText reads what MarshalText wrote.
func (r *Record) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	// Rounding up makes a cut-off row an error.
	size := binary.Size(row{})
	rows := make([]row, (len(packed)+size-1)/size)
	if _, err := binary.Decode(packed, binary.BigEndian, rows); err != nil {
		return err
	}
	*r = make(Record, len(rows))
	for _, stored := range rows {
		(*r)[stored.Key] = stored.Entry
	}
	return nil
}
