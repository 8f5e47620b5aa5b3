package cuda

import "path/filepath"

// Find returns the absolute path of the first of some relative paths that exists in one of the toolkit's include folders
// or up to three levels above it, or "" if none does. Installers differ in how they lay out a toolkit.
func (t *Toolkit) Find(paths ...string) string {
	const maxLevelsUp = 3
	for _, dir := range t.AbsoluteHeaderDirs() {
		for range maxLevelsUp + 1 {
			for _, path := range paths {
				if candidate := filepath.Join(dir, path); exists(candidate) {
					return candidate
				}
			}
			dir = filepath.Dir(dir)
		}
	}
	return ""
}

// CUPTI returns the path of the toolkit's CUPTI library, or "" if it has none.
func (t *Toolkit) CUPTI() string {
	var candidates []string
	for _, dir := range []string{
		"lib", "lib64", "extras/CUPTI/lib64", "cuda_cupti/lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu",
	} {
		candidates = append(candidates, dir+"/libcupti.so.13", dir+"/libcupti.so.12")
	}
	return t.Find(candidates...)
}
