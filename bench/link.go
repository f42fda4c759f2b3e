package main

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"net/http"
	"time"
)

// To have its memory and CPU time measured apart from the simulator's, each function runs in a process of its own.
// The two sides alternate on a pipe, and the simulator keeps the clock, so a run has the same result as in one process.

// ask says what a message wants of the other side.
type ask int

const (
	// answer ends the latest question that is still open.
	answer ask = iota
	// The simulator asks these of a function.
	invoke
	runLane
	// A function asks these of the simulator.
	getenv
	callAWS
	callCluster
	each
	backOff
	waitUntil
)

type message struct {
	Ask ask
	// Now is the sender's time, and Until the end of a wait.
	Now, Until time.Time
	// Number is a count, an index or a status.
	Number int
	// Text is a URL, or the name or value of a variable.
	Text, Method string
	Header       http.Header
	Body         []byte
	Error        string
	Usage        usage
}

func failure(err error) message {
	if err == nil {
		return message{}
	}
	return message{Error: err.Error()}
}

type link struct {
	in  *gob.Decoder
	out *gob.Encoder
	// serve answers the other side's questions.
	serve func(message) message
	// now dates what this side sends, and heard is the date of the other side's latest message.
	now   func() time.Time
	heard time.Time
}

func newLink(in io.Reader, out io.Writer) *link {
	return &link{in: gob.NewDecoder(bufio.NewReader(in)), out: gob.NewEncoder(out)}
}

func (l *link) send(m message) error {
	m.Now = l.now()
	return l.out.Encode(m)
}

// call asks a question and waits for its answer.
func (l *link) call(question message) (message, error) {
	if err := l.send(question); err != nil {
		return message{}, err
	}
	return l.await()
}

// await serves the other side's questions until an answer comes.
func (l *link) await() (message, error) {
	for {
		var m message
		if err := l.in.Decode(&m); err != nil {
			return m, err
		}
		l.heard = m.Now
		switch {
		case m.Ask != answer:
			if err := l.send(l.serve(m)); err != nil {
				return m, err
			}
		case m.Error != "":
			return m, errors.New(m.Error)
		default:
			return m, nil
		}
	}
}
