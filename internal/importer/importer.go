// Package importer turns upgrade-manager's RollingUpgrade manifests into policies and the commands that run them.
package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Result is what a file of manifests becomes.
type Result struct {
	Imports []Import `json:"imports"`
	// Skipped describes each object in the file that is not a RollingUpgrade.
	Skipped []string `json:"skipped,omitempty"`
}

// Import is what one RollingUpgrade becomes.
type Import struct {
	Group string `json:"group"`
	// File is the name under which Command expects the policy. It is unique within a Result and has no directory.
	File string `json:"file"`
	// Command starts the rotation. It is quoted for a POSIX shell.
	Command string        `json:"command"`
	Policy  policy.Policy `json:"policy"`
	Notes   []Note        `json:"notes"`
	// Text is the content for File: the command and the notes as comments, then the policy.
	Text string `json:"-"`
}

// Note says what became of a manifest's field, and what now works differently.
type Note struct {
	Field string `json:"field"`
	Text  string `json:"text"`
}

// Convert imports every RollingUpgrade in data, which errors call name. Errors are of type *strictyaml.Error.
func Convert(name string, data []byte) (Result, error) {
	documents, err := strictyaml.Split(name, data)
	if err != nil {
		return Result{}, err
	}
	c := converter{files: map[string]int{}}
	if err := c.addAll(documents); err != nil {
		return Result{}, err
	}
	if len(c.Imports) == 0 {
		return Result{}, &strictyaml.Error{File: name, Err: errors.New(
			"has no object of kind RollingUpgrade; export them with: kubectl get rollingupgrades -A -o yaml")}
	}
	return c.Result, nil
}

type converter struct {
	Result
	// files counts the uses of each file name's stem.
	files map[string]int
}

func (c *converter) addAll(documents []strictyaml.Document) error {
	for _, doc := range documents {
		if err := c.add(doc); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) add(doc strictyaml.Document) error {
	var fields object
	if err := doc.Decode(&fields); err != nil {
		return err
	}
	kind, err := fields.text("kind")
	if err != nil {
		return err
	}
	version, err := fields.text("apiVersion")
	if err != nil {
		return err
	}
	switch {
	case kind == "RollingUpgrade":
		return c.addUpgrade(doc)
	case kind == "List" || kind == "RollingUpgradeList":
		var items []strictyaml.Document
		if err := fields["items"].Decode(&items); err != nil {
			return err
		}
		return c.addAll(items)
	case kind == "" || version == apiVersion || version == formerAPIVersion:
		// Skipping what is probably a misspelt RollingUpgrade would leave its group out unnoticed.
		return doc.Locate(strictyaml.OneOf("kind", kind, "RollingUpgrade", "List"))
	}
	c.Skipped = append(c.Skipped, fmt.Sprintf("the %.80q on line %d", kind, doc.Line()))
	return nil
}

func (c *converter) addUpgrade(doc strictyaml.Document) error {
	var m manifest
	if err := doc.Decode(&m); err != nil {
		return err
	}
	t, err := translate(m)
	if err != nil {
		return err
	}
	body, err := t.settings.yaml()
	if err != nil {
		return err
	}
	result := Import{Group: m.Spec.Group, File: c.fileFor(m.Spec.Group), Notes: t.notes}
	result.Command = command(result.Group, result.File, m.Spec.ForceRefresh)
	result.Text = result.header() + body
	result.Policy, err = policy.Parse(result.File, []byte(result.Text))
	if err != nil {
		return doc.Locate(strictyaml.Invalid("spec", "gives a policy that is not valid: %w", err))
	}
	c.Imports = append(c.Imports, result)
	return nil
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// fileFor names a group's policy file, in lower case since some file systems ignore case.
func (c *converter) fileFor(group string) string {
	stem := strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(fmt.Sprintf("%.100s", group)), "-")+"-policy", "-")
	if c.files[stem]++; c.files[stem] > 1 {
		return fmt.Sprintf("%s-%d.yaml", stem, c.files[stem])
	}
	return stem + ".yaml"
}

func command(group, file string, forceRefresh bool) string {
	flags := "--policy " + file
	if forceRefresh {
		flags += " --force-refresh"
	}
	if strings.HasPrefix(group, "-") {
		return fmt.Sprintf("noderoll rotate %s -- %s", flags, shell.Word(group))
	}
	return fmt.Sprintf("noderoll rotate %s %s", shell.Word(group), flags)
}

func (i Import) header() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Save this as %s, then run:\n#\n#   %s\n#\n", i.File, i.Command)
	for _, note := range i.Notes {
		fmt.Fprintf(&b, "# %s\n", strings.ReplaceAll(wordwrap.WrapString(note.Field+": "+note.Text, 100), "\n", "\n#   "))
	}
	return b.String()
}
