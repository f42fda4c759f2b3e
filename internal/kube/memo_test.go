package kube

import (
	"errors"
	"testing"
)

func TestMemoKeepsOnlyWhatIsStillBeingListed(t *testing.T) {
	var m memo[string]
	decoded := ""
	list := func(objects ...string) {
		m.age()
		for _, object := range objects {
			value, err := m.get([]byte(object), func() (string, error) { decoded += object; return object + "!", nil })
			if value != object+"!" || err != nil {
				t.Errorf("%s gave %q and %v", object, value, err)
			}
		}
	}
	list("a", "b", "a")
	list("a", "c")
	list("a", "b", "c")
	if decoded != "abcb" {
		t.Errorf("decoded %q", decoded)
	}
}

func TestMemoKeepsNoMalformedObject(t *testing.T) {
	var m memo[string]
	for range 2 {
		if _, err := m.get(nil, func() (string, error) { return "", errors.ErrUnsupported }); err == nil {
			t.Error("the second list had no error")
		}
	}
}
