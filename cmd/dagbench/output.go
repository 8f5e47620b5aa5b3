package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench/internal/suggest"
)

// output holds the flags that say where a command's result goes, and in what form.
type output struct {
	format, path string
	formats      []string
	cmd          *cobra.Command
}

// addOutputFlags takes the formats with the default first. The flags are checked before the command runs.
func addOutputFlags(cmd *cobra.Command, formats ...string) *output {
	o := &output{formats: formats, cmd: cmd}
	cmd.Flags().StringVar(&o.format, "format", "",
		fmt.Sprintf("%s (default: by the extension of --out, else %s)", strings.Join(formats, "|"), formats[0]))
	cmd.Flags().StringVar(&o.path, "out", "", "write to `FILE`, not to standard output")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error { return o.check() }
	return o
}

// check settles the format and proves the path writable, before any time is spent.
func (o *output) check() error {
	if o.format == "" {
		extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.path), "."))
		o.format = cmp.Or(map[string]string{"md": "markdown", "yml": "yaml", "gv": "dot"}[extension], extension)
		if !slices.Contains(o.formats, o.format) {
			o.format = o.formats[0]
		}
	}
	if !slices.Contains(o.formats, o.format) {
		return suggest.Unknown("format", o.format, o.formats)
	}
	if o.path == "" {
		return nil
	}
	// What a link leads to is replaced, and the link kept.
	if target, err := filepath.EvalSymlinks(o.path); err == nil {
		o.path = target
	}
	if info, err := os.Stat(o.path); err == nil && info.IsDir() {
		return fmt.Errorf("--out=%s is a folder", o.path)
	}
	if o.inPlace() {
		return nil
	}
	return checkWritable("--out="+o.path, filepath.Dir(o.path))
}

// inPlace reports whether the path is a device, a pipe or a link to no file, which renaming a file over would destroy.
func (o *output) inPlace() bool {
	info, err := os.Lstat(o.path)
	return err == nil && !info.Mode().IsRegular()
}

func checkWritable(flag, dir string) error {
	f, err := os.CreateTemp(dir, ".dagbench")
	if err != nil {
		return fmt.Errorf("%s: cannot write in %s: %w", flag, dir, errors.Unwrap(err))
	}
	return cmp.Or(f.Close(), os.Remove(f.Name()))
}

// write replaces the file whole or not at all. What cannot go there goes to
// standard output, so that it is not lost.
func (o *output) write(content func(io.Writer) error) error {
	var data bytes.Buffer
	err := content(&data)
	switch {
	case err != nil:
		return failed(err)
	case o.path == "":
	case o.inPlace():
		err = os.WriteFile(o.path, data.Bytes(), 0o644)
	default:
		err = renameio.WriteFile(o.path, data.Bytes(), 0o644, renameio.WithTempDir(filepath.Dir(o.path)))
	}
	if err != nil {
		err = fmt.Errorf("writing %s: %w; it went to standard output instead", o.path, err)
	} else if o.path != "" {
		return nil
	}
	_, printErr := data.WriteTo(o.cmd.OutOrStdout())
	return failed(cmp.Or(printErr, err))
}
