// Command figures rewrites the tables in the docs from the CSV files under
// results/. Run it from the repository's root.
//
// Each table sits between two HTML comments. The opening comment names a results file, a layout (pivot, gains or rows) and
// its columns. Optional filters follow, as COLUMN~REGEXP, and each must match a whole cell:
//
//	<!-- figures shapes pivot median_us backend~streams|fused -->
//	<!-- figures packets rows workload,backend,median_us workload~packets -->
//	<!-- end -->
package main

import (
	"log"
	"os"
	"path/filepath"
)

// pages returns the paths of the Markdown files that may hold tables.
func pages(root string) []string {
	docs, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // the pattern is well formed
	return append(docs, filepath.Join(root, "README.md"))
}

func main() {
	for _, path := range pages(".") {
		page, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		fresh, err := refresh(string(page), os.DirFS("results"))
		if err == nil {
			err = os.WriteFile(path, []byte(fresh), 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}
