package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Source is a launch configuration, or a version of a launch template, with the image that it gives.
type Source struct {
	Configuration string `json:"configuration,omitempty"`
	TemplateID    string `json:"templateId,omitempty"`
	TemplateName  string `json:"templateName,omitempty"`
	Version       string `json:"version,omitempty"`
	Image         string `json:"image,omitempty"`
}

func (s Source) String() string {
	switch {
	case s.Configuration != "":
		return "launch configuration " + s.Configuration
	case s.TemplateID == "" && s.TemplateName == "":
		return "no launch template"
	}
	return fmt.Sprintf("launch template %s version %s", cmp.Or(s.TemplateName, s.TemplateID), s.Version)
}

// Override is one entry of a mixed instances policy.
type Override struct {
	// Type is empty when the entry chooses instance types by their attributes.
	Type   string `json:"type,omitempty"`
	Source Source `json:"source"`
}

// Spec is what a group launches.
type Spec struct {
	Source    Source     `json:"source"`
	Overrides []Override `json:"overrides,omitempty"`
}

// SourcesFor lists what an instance of the given type could be launched from.
func (s Spec) SourcesFor(instanceType string) []Source {
	for _, wanted := range []string{instanceType, ""} {
		var sources []Source
		for _, o := range s.Overrides {
			if o.Type == wanted {
				sources = append(sources, o.Source)
			}
		}
		if sources != nil {
			return sources
		}
	}
	return []Source{s.Source}
}

// Sources lists each distinct source once, the group's own first.
func (s Spec) Sources() []Source {
	sources := []Source{s.Source}
	for _, o := range s.Overrides {
		if !slices.Contains(sources, o.Source) {
			sources = append(sources, o.Source)
		}
	}
	return sources
}

// Same reports whether both specs launch from the same sources.
func (s Spec) Same(other Spec) bool {
	return slices.EqualFunc(s.Sources(), other.Sources(), func(a, b Source) bool {
		// An item of format 1 has a launch configuration's name without its image.
		if a.Configuration != "" && (a.Image == "" || b.Image == "") {
			return a.Configuration == b.Configuration
		}
		return a == b
	})
}

// Images lists those of its sources that are known, each once.
func (s Spec) Images() (images []string) {
	for _, source := range s.Sources() {
		if source.Image != "" && !slices.Contains(images, source.Image) {
			images = append(images, source.Image)
		}
	}
	return images
}

var imageID = regexp.MustCompile(`^ami-[0-9a-f]{8,17}$`)

// IsImageID reports whether the text has the form of an AMI's ID.
func IsImageID(text string) bool { return imageID.MatchString(text) }

func (s Spec) String() string {
	var names []string
	for _, source := range s.Sources() {
		name := source.String()
		if source.Image != "" {
			name += " (" + source.Image + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// Target is a group's spec with every alias resolved.
type Target struct {
	Spec
	// Created is when the newest of its template versions, or its launch configuration, was made.
	Created time.Time
	// Differences names the fields, the image aside, in which an old version of a template differs from the
	// target's. A version that has been deleted has no entry.
	Differences map[VersionChange][]string
}

// VersionChange is a step between two versions of one launch template.
type VersionChange struct{ TemplateID, From, To string }
