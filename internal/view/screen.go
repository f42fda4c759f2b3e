package view

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/noderoll/noderoll/internal/rotation"
)

const unlimited = math.MaxInt32

// Screen shows rotations in the way that suits its output: a frame redrawn in place on a terminal, and plain lines
// anywhere else.
type Screen struct {
	out     io.Writer
	profile colorprofile.Profile
	// drawn is the frame that the next one replaces.
	drawn []string
	logs  map[string]*Log
}

// NewScreen returns a screen that writes to out.
func NewScreen(out io.Writer) *Screen {
	return &Screen{out: out, profile: colorprofile.Detect(out, os.Environ()), logs: map[string]*Log{}}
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
		lines := Frame(Cluster{Rotations: rotations, Now: now}, width, height)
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
		s.logs[key] = &Log{}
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
	lines := Frame(c, width, height)
	if c.Flags != "" && advice.MatchString(strings.Join(lines, "\n")) {
		lines = append(lines, wrap(width, "", Text("To run a command from above, add:"+c.Flags))...)
	}
	s.replace(lines)
}

// advice is a command in a stored reason. The handler that wrote it cannot know how this user reaches the cluster.
var advice = regexp.MustCompile(`noderoll\s+(abort|approve|enroll|force|pause|reject|resume|rotate|set|skip)\b`)

// Say prints text above the live frame, which the next Follow draws again.
func (s *Screen) Say(text string) {
	width, _ := s.size()
	s.replace(wrap(width, "", Text(text)))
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
	rows := 0
	for _, line := range s.drawn {
		// A line takes several rows once the terminal has been made narrower.
		rows += 1 + max(0, ansi.StringWidth(line)-1)/width
	}
	if rows > 0 {
		out.WriteString("\r" + ansi.CursorUp(rows) + ansi.EraseScreenBelow)
	}
	if len(lines) > 0 {
		fmt.Fprintln(&colorprofile.Writer{Forward: &out, Profile: s.profile}, strings.Join(lines, "\n"))
	}
	fmt.Fprint(s.out, out.String())
	s.drawn = nil
}
