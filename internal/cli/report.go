package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/report"
)

// reportFlag is --report.
type reportFlag struct {
	cmd  *cobra.Command
	path string
}

func addReportFlag(cmd *cobra.Command) *reportFlag {
	f := &reportFlag{cmd: cmd}
	cmd.Flags().StringVar(&f.path, "report", "", "also draw the rotations as a self-contained page in this .html `file`")
	return f
}

func (f *reportFlag) wanted() bool { return f.cmd.Flags().Changed("report") }

// check finds a bad path before the work is done. Asking for the extension also keeps a slip such as
// "--report scenario.yaml" from overwriting a file that matters.
func (f *reportFlag) check() error {
	if !f.wanted() {
		return nil
	}
	if extension := strings.ToLower(filepath.Ext(f.path)); extension != ".html" && extension != ".htm" {
		return badInput("--report %q must name a file that ends in .html", f.path)
	}
	if info, err := os.Stat(filepath.Dir(f.path)); err != nil || !info.IsDir() {
		return badInput("--report %q: there is no directory %s", f.path, filepath.Dir(f.path))
	}
	return nil
}

func (f *reportFlag) write(page report.Page) error {
	if len(page.Records) == 0 {
		return errors.New("there is no rotation to draw, so no report was written")
	}
	var html bytes.Buffer
	if err := report.Write(&html, page); err != nil {
		return fmt.Errorf("draw the report: %w", err)
	}
	if err := os.WriteFile(f.path, html.Bytes(), 0o666); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
