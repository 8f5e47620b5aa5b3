// Command links fails if a Markdown page in a folder links to a file or a heading that is not in that folder.
package main

import (
	"io/fs"
	"log"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	fenced  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	code    = regexp.MustCompile("`[^`\n]*`")
	link    = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	// dropped is what GitHub leaves out of a heading's anchor.
	dropped = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(files fs.FS, page string) (string, error) {
	data, err := fs.ReadFile(files, page)
	return fenced.ReplaceAllString(string(data), ""), err
}

func alive(files fs.FS, page, link string) bool {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	if u.Path != "" {
		page = path.Join(path.Dir(page), u.Path)
	}
	if _, err := fs.Stat(files, page); err != nil || u.Fragment == "" {
		return err == nil
	}
	text, _ := prose(files, page) // a folder has no headings
	return slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(m []string) bool {
		return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-") == u.Fragment
	})
}

func deadLinks(files fs.FS) (dead []string, err error) {
	err = fs.WalkDir(files, ".", func(page string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		text, err := prose(files, page)
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			if !alive(files, page, m[1]) {
				dead = append(dead, page+": "+m[1])
			}
		}
		return err
	})
	return dead, err
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: links FOLDER")
	}
	dead, err := deadLinks(os.DirFS(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	if len(dead) > 0 {
		log.Fatalf("dead links in %s:\n%s", os.Args[1], strings.Join(dead, "\n"))
	}
}
