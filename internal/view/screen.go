package view

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/rotation"
)

const unlimited = math.MaxInt32

// Screen shows rotations in the way that suits its output: a frame redrawn in place on a terminal, and plain lines
// anywhere else.
type Screen struct {
	out     io.Writer
	profile colorprofile.Profile
	// drawn is the frame that the next one replaces.
	drawn   []string
	logs    map[string]*Log
	adviser adviser
}

// NewScreen returns a screen that writes to out.
func NewScreen(out io.Writer) *Screen {
	return &Screen{out: out, profile: colorprofile.Detect(out, os.Environ()), logs: map[string]*Log{}}
}

// Advising has the screen suggest commands, with the flags that say where they run.
func (s *Screen) Advising(where string) *Screen {
	s.adviser = func(c advice.Command) string { return c.Line(where) }
	return s
}

// Live reports whether the output is a terminal that can be redrawn.
func (s *Screen) Live() bool {
	width, _ := s.size()
	return width != unlimited
}

// size leaves out the last row, which holds the cursor.
func (s *Screen) size() (width, height int) {
	if file, ok := s.out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 1 {
			return width, height - 1
		}
	}
	return unlimited, unlimited
}

// Follow shows the latest look at rotations that are being watched.
func (s *Screen) Follow(now time.Time, rotations ...*rotation.Rotation) {
	if s.Live() {
		width, height := s.size()
		lines := Frame(Cluster{Rotations: rotations, Now: now, adviser: s.adviser}, width, height)
		// Commands are never cut, and a frame that is taller than the terminal could not be redrawn.
		for rowsOf(lines, width) > height {
			lines = lines[:len(lines)-1]
		}
		s.replace(lines)
		s.drawn = lines
		return
	}
	for _, r := range rotations {
		s.replace(s.log(r).Changes(r, now))
	}
}

// SkipPast keeps Follow from telling what has happened to the rotations so far.
func (s *Screen) SkipPast(now time.Time, rotations ...*rotation.Rotation) {
	for _, r := range rotations {
		s.log(r).Changes(r, now)
	}
}

func (s *Screen) log(r *rotation.Rotation) *Log {
	key := r.Group + " " + r.ID
	if s.logs[key] == nil {
		s.logs[key] = &Log{adviser: s.adviser}
	}
	return s.logs[key]
}

// Print replaces the live frame with the rotations' status, which stays.
func (s *Screen) Print(now time.Time, rotations ...*rotation.Rotation) {
	s.Status(Cluster{Rotations: rotations, Now: now})
}

// Status is Print with what the sweep knows. Only the nodes of a single open rotation are cut to the terminal's height.
func (s *Screen) Status(c Cluster) {
	width, height := s.size()
	if len(c.groupLines()) != 1 || !slices.ContainsFunc(c.Rotations, (*rotation.Rotation).IsOpen) {
		height = unlimited
	}
	c.adviser = s.adviser
	s.replace(Frame(c, width, height))
}

// Say prints text above the live frame, which the next Follow draws again.
func (s *Screen) Say(text string) {
	width, _ := s.size()
	s.replace(wrap(width, "", Text(text)))
}

// List prints a heading and its items, or what stands for none.
func (s *Screen) List(heading string, items []string, none string) {
	s.Say(heading)
	if len(items) == 0 {
		items = []string{none}
	}
	width, _ := s.size()
	for _, item := range items {
		s.replace(wrap(width, "  - ", Text(item)))
	}
}

// rowsOf allows for lines that are wider than the terminal, as they are once it has been made narrower.
func rowsOf(lines []string, width int) (rows int) {
	for _, line := range lines {
		rows += 1 + max(0, ansi.StringWidth(line)-1)/width
	}
	return rows
}

// Transient shows a line on a terminal until anything else is shown.
func (s *Screen) Transient(text string) {
	lines := []string{faint.Render(Text(text))}
	s.replace(lines)
	s.drawn = lines
}

// replace writes lines over the live frame in a single write, so that nothing flickers.
func (s *Screen) replace(lines []string) {
	var out bytes.Buffer
	width, _ := s.size()
	if rows := rowsOf(s.drawn, width); rows > 0 {
		out.WriteString("\r" + ansi.CursorUp(rows) + ansi.EraseScreenBelow)
	}
	if len(lines) > 0 {
		fmt.Fprintln(&colorprofile.Writer{Forward: &out, Profile: s.profile}, strings.Join(lines, "\n"))
	}
	fmt.Fprint(s.out, out.String())
	s.drawn = nil
}
