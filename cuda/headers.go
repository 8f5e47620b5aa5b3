package cuda

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// HeaderDirs returns the folders that hold the toolkit's headers, such as cuda_fp16.h and CUB. There may be none.
func (t *Toolkit) HeaderDirs() []string { return slices.Clone(t.headerDirs) }

// AbsoluteHeaderDirs is HeaderDirs for use from another folder, since CUDA_HOME may be a relative path.
func (t *Toolkit) AbsoluteHeaderDirs() []string {
	dirs := t.HeaderDirs()
	for i, dir := range dirs {
		// Abs fails only without a current folder, and the toolkit was found relative to that.
		dirs[i], _ = filepath.Abs(dir)
	}
	return dirs
}

func (in installation) headerDirs() (dirs []string) {
	// Headers are usually beside the library folder. They are a level higher for a distribution's lib/ARCH-linux-gnu,
	// and in the folders of other packages for CUDA 12's wheels.
	candidates := slices.Concat(
		glob(filepath.Dir(in.dirs[0]), "include"),
		glob(filepath.Join(in.dirs[0], "../.."), "include", "cuda_runtime/include", "cuda_cccl/include", "cuda_nvcc/include"))

	// Each of these headers stands for a component that can be installed separately.
	for _, header := range []string{"cuda_fp16.h", "cub/cub.cuh", "crt/mma.h", "nv/target"} {
		for _, candidate := range candidates {
			// From CUDA 13 on, CUB is in the subfolder cccl.
			for _, dir := range []string{candidate, filepath.Join(candidate, "cccl")} {
				if !existsInAny(dirs, header) && exists(filepath.Join(dir, header)) {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return dirs
}

func existsInAny(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, name)) })
}

// treeFingerprints returns the path and fingerprint of every file under the folders.
func treeFingerprints(dirs []string) (list []string) {
	for _, dir := range dirs {
		if slices.Contains(dirs, filepath.Dir(dir)) {
			continue // the walk of its parent covers it
		}
		// Errors are ignored, since the compiler cannot include what cannot be listed.
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
			list = append(list, path, fingerprint(filepath.Join(dir, path)))
			return nil
		})
	}
	return list
}
