package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Merge stored JSON results, and show them as tables or charts",
		Example: "  dagbench report results.json\n" +
			"  dagbench report h100.json a100.json --out=report.html",
		Args: cobra.MinimumNArgs(1),
	}
	out := addOutputFlags(cmd, report.Formats()...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := out.check(); err != nil {
			return err
		}
		write, err := report.WriterFor(out.format)
		if err != nil {
			return err
		}
		var files []*result.File
		for _, path := range args {
			more, err := readResults(path)
			if err != nil {
				return err
			}
			files = append(files, more...)
		}
		return out.write(func(w io.Writer) error { return write(w, files...) })
	}
	return cmd
}

func readResults(path string) ([]*result.File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	files, err := report.Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return files, nil
}
