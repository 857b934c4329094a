// Package report prints what the doctor, plan and validate commands find.
package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/internal/words"
)

// Report is the result of a command. Its exported fields are its JSON.
type Report interface {
	Print(to Printer)
	Clean() bool
}

type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// Printer writes for a person.
type Printer struct {
	out      io.Writer
	coloured bool
}

// NewPrinter uses colour only on a terminal, and not under NO_COLOR.
func NewPrinter(out io.Writer) Printer {
	file, isFile := out.(*os.File)
	return Printer{out, isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""}
}

func (p Printer) line(c colour, format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if p.coloured && c != plain {
		text = "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(p.out, text)
}

// printable keeps text from the cluster or the cloud from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func (p Printer) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(writer, strings.Join(row, "\t"))
	}
	_ = writer.Flush()
	c := bold
	for text := range strings.Lines(aligned.String()) {
		p.line(c, "%s", strings.TrimRight(text, " \n"))
		c = plain
	}
	p.line(plain, "")
}

// Finding is a problem and the objects that have it.
type Finding struct {
	Objects []string `json:"objects,omitempty"`
	cloud.Problem
}

// findings keeps each problem once, however many objects share it.
type findings []Finding

func (f *findings) add(object string, problems ...cloud.Problem) {
	for _, problem := range problems {
		i := slices.IndexFunc(*f, func(known Finding) bool { return known.Problem == problem })
		if i < 0 {
			i, *f = len(*f), append(*f, Finding{Problem: problem})
		}
		if known := &(*f)[i]; object != "" && !slices.Contains(known.Objects, object) {
			known.Objects = append(known.Objects, object)
		}
	}
}

func (p Printer) findings(all findings) {
	for _, finding := range all {
		p.line(yellow, "! %s", strings.TrimSuffix(finding.Reason+": "+words.Some(finding.Objects), ": "))
		p.line(plain, "    %s.", strings.TrimSuffix(finding.Cause, "."))
		if finding.Fix != "" {
			p.line(plain, "    Fix: %s", finding.Fix)
		}
	}
	if len(all) > 0 {
		p.line(plain, "")
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
