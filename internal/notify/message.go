package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/words"
)

// Origin is the stack that an alert comes from.
type Origin struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	Stack   string `json:"stack"`
	Cluster string `json:"cluster"`
}

// Page is a message as people and pagers get it. Its JSON form is the detail of its event.
type Page struct {
	// Key is the same for an alert, its repeats and its resolution, and differs between stacks.
	Key      string `json:"key"`
	Resolved bool   `json:"resolved"`
	Origin
	Group string `json:"group"`
	Details
	RaisedAt time.Time `json:"raisedAt"`
	Commands []string  `json:"commands,omitempty"`
}

// Page is the message as it goes out from a stack.
func (m Message) Page(from Origin) Page {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", from.Account, from.Region, from.Stack, m.Cause))
	p := Page{
		Key: fmt.Sprintf("%s-%x", Source, digest[:10]), Resolved: m.Resolved, Origin: from,
		Group: m.Groups[0], Details: m.Details, RaisedAt: m.RaisedAt.UTC().Truncate(time.Second),
	}
	p.Deadline = m.Deadline.UTC().Truncate(time.Second)
	if m.Resolved {
		p.Message = m.Resolution + ". The alert was: " + m.Message
	}
	for _, c := range m.Commands {
		p.Commands = append(p.Commands, c.Line(" --stack "+shell.Word(from.Stack)+" --region "+shell.Word(from.Region)))
	}
	return p
}

// EventKind is the detail-type of the page's event.
func (p Page) EventKind() Kind {
	if p.Resolved {
		return AlertResolved
	}
	return AlertRaised
}

func (p Page) headline() string {
	headline := strings.TrimSpace(string(p.Kind) + " " + p.Outcome)
	if p.Resolved {
		return "Resolved: " + headline
	}
	return headline
}

// Subject keeps to the one short line of printable ASCII that SNS allows.
func (p Page) Subject() string {
	return fmt.Sprintf("%.99s", strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, fmt.Sprintf("noderoll: %s in %s/%s", p.headline(), p.Cluster, p.Group)))
}

// Text is the body of an e-mail.
func (p Page) Text() string {
	lines := []string{fmt.Sprintf("%s in group %s of cluster %s: %s", p.headline(), p.Group, p.Cluster, p.Message), ""}
	lines = append(lines, p.facts()...)
	if len(p.Commands) > 0 {
		lines = append(append(lines, ""), p.Commands...)
	}
	return joinLines(lines)
}

func (p Page) facts() []string {
	facts := []string{
		"Account: " + p.Account, "Region: " + p.Region, "Cluster: " + p.Cluster, "Groups: " + words.Some(p.Groups),
	}
	if !p.Deadline.IsZero() {
		facts = append(facts, fmt.Sprintf("Deadline: %s, when %s", p.Deadline.Format("2006-01-02 15:04 MST"), p.Then))
	}
	return append(facts, "Key: "+p.Key)
}

// joinLines keeps each line one line, so that users' text cannot pass for a fact or a command.
func joinLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, line) + "\n")
	}
	return text.String()
}

// Chat is a custom notification of Amazon Q Developer in chat applications.
type Chat struct {
	Version string `json:"version"`
	Source  string `json:"source"`
	Content struct {
		TextType    string   `json:"textType"`
		Title       string   `json:"title"`
		Description string   `json:"description"`
		NextSteps   []string `json:"nextSteps,omitempty"`
	} `json:"content"`
	Metadata struct {
		ThreadID          string            `json:"threadId"`
		Summary           string            `json:"summary"`
		AdditionalContext map[string]string `json:"additionalContext"`
	} `json:"metadata"`
}

// longestStep is the most characters that chat takes in one of its next steps.
const longestStep = 350

// inert swaps what could end a code block, or make a link or a mention inside one, for characters that look alike.
// Slack and Teams have no escape in common.
var inert = strings.NewReplacer("`", "ˋ", "<", "‹", ">", "›", "@", "＠", "&", "＆")

// Chat is the page for Slack and Teams. Users' text appears only as code.
func (p Page) Chat() Chat {
	c := Chat{Version: "1.0", Source: "custom"}
	icon := map[bool]string{false: ":warning:", true: ":white_check_mark:"}[p.Resolved]
	c.Content.TextType = "client-markdown"
	c.Content.Title = fmt.Sprintf("%s noderoll: %s in `%s`", icon, p.headline(), inert.Replace(p.Cluster))
	c.Content.Description = "```\n" + inert.Replace(joinLines(append([]string{p.Message, ""}, p.facts()...))) + "```"
	for _, line := range p.Commands {
		// A command that had to be altered or cut would not work.
		if step := "`" + line + "`"; inert.Replace(joinLines([]string{line})) == line+"\n" && len(step) <= longestStep {
			c.Content.NextSteps = append(c.Content.NextSteps, step)
		}
	}
	// An alert that comes back starts a thread of its own.
	c.Metadata.ThreadID = fmt.Sprintf("%s-%d", p.Key, p.RaisedAt.Unix())
	c.Metadata.Summary = "noderoll: " + p.headline()
	c.Metadata.AdditionalContext = map[string]string{
		"key": p.Key, "resolved": fmt.Sprint(p.Resolved), "account": p.Account, "region": p.Region, "cluster": p.Cluster,
		"code": cmp.Or(string(p.Code), "none"),
	}
	return c
}
