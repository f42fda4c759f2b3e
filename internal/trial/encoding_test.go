package trial_test

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/noderoll/noderoll/internal/trial"
)

func TestRecordIsStoredAsSortedRows(t *testing.T) {
	record := trial.Record{9: {Images: 1 << 31, Proven: true}, 7: {Images: 7, Moved: true}}
	const stored = `"AAAABwAAAAcBAAAAAAmAAAAAAAE="`
	if text, err := json.Marshal(record); string(text) != stored || err != nil {
		t.Errorf("wrote %s and %v", text, err)
	}
	var read trial.Record
	if err := json.Unmarshal([]byte(stored), &read); !maps.Equal(read, record) || err != nil {
		t.Errorf("read %v and %v", read, err)
	}
}

func TestDamagedRecordIsRefused(t *testing.T) {
	for _, text := range []string{`"AAAABwAAAAcBAAAAAAmA"`, `"not base64"`} {
		var read trial.Record
		if err := json.Unmarshal([]byte(text), &read); err == nil {
			t.Errorf("%s was read as %v", text, read)
		}
	}
}
