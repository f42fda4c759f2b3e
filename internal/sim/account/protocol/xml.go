package protocol

import (
	"bytes"
	"encoding/xml"
	"strconv"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// xmlWriter encodes an SDK output as a Query response.
type xmlWriter struct {
	smithy.ShapeSerializer // nil: no simulated Query output has maps, blobs, unions or documents

	root   string
	buffer bytes.Buffer
	opened []xmlElement
}

type xmlElement struct {
	name string
	item string // what a list calls its children
}

func xmlName(member *smithy.Schema) string {
	if trait, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		return trait.Name
	}
	return member.MemberName()
}

func (w *xmlWriter) name(s *smithy.Schema) string {
	if depth := len(w.opened); depth > 0 && w.opened[depth-1].item != "" {
		return w.opened[depth-1].item
	}
	if s == nil || s.MemberName() == "" { // an output with no members has no schema
		return w.root
	}
	return xmlName(s)
}

func (w *xmlWriter) tag(opening, name string) {
	w.buffer.WriteString(opening)
	w.buffer.WriteString(name)
	w.buffer.WriteByte('>')
}

func (w *xmlWriter) open(name, item string) {
	w.tag("<", name)
	w.opened = append(w.opened, xmlElement{name, item})
}

func (w *xmlWriter) close() {
	last := len(w.opened) - 1
	w.tag("</", w.opened[last].name)
	w.opened = w.opened[:last]
}

func (w *xmlWriter) element(name, text string) {
	w.tag("<", name)
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '<' || r == '>' || r == '&' }) {
		_ = xml.EscapeText(&w.buffer, []byte(text)) // writing to a buffer cannot fail
	} else {
		w.buffer.WriteString(text)
	}
	w.tag("</", name)
}

// Bytes closes what is still open and returns the document.
func (w *xmlWriter) Bytes() []byte {
	for len(w.opened) > 0 {
		w.close()
	}
	return w.buffer.Bytes()
}

func (w *xmlWriter) WriteStruct(s *smithy.Schema)           { w.open(w.name(s), "") }
func (w *xmlWriter) CloseStruct()                           { w.close() }
func (w *xmlWriter) WriteList(s *smithy.Schema)             { w.open(w.name(s), xmlName(s.ListMember())) }
func (w *xmlWriter) CloseList()                             { w.close() }
func (w *xmlWriter) WriteString(s *smithy.Schema, v string) { w.element(w.name(s), v) }
func (w *xmlWriter) WriteBool(s *smithy.Schema, v bool)     { w.WriteString(s, strconv.FormatBool(v)) }
func (w *xmlWriter) WriteInt32(s *smithy.Schema, v int32)   { w.WriteInt64(s, int64(v)) }
func (w *xmlWriter) WriteInt64(s *smithy.Schema, v int64)   { w.WriteString(s, strconv.FormatInt(v, 10)) }

func (w *xmlWriter) WriteFloat64(s *smithy.Schema, v float64) {
	w.WriteString(s, strconv.FormatFloat(v, 'g', -1, 64))
}

func (w *xmlWriter) WriteTime(s *smithy.Schema, v time.Time) {
	w.WriteString(s, v.UTC().Format("2006-01-02T15:04:05.000Z"))
}
