package cuda

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// HeaderDirs returns the folders of the toolkit's headers, such as cuda_fp16.h and CUB's. A toolkit may have none.
func (t *Toolkit) HeaderDirs() []string { return slices.Clone(t.headerDirs) }

func (in installation) headerDirs() (dirs []string) {
	// The second is for a distribution's lib/ARCH-linux-gnu, and the rest for CUDA 12's wheels.
	near := slices.Concat(glob(filepath.Dir(in.dirs[0]), "include"),
		glob(filepath.Join(in.dirs[0], "../.."), "include", "cuda_runtime/include", "cuda_cccl/include", "cuda_nvcc/include"))
	// Each of these parts may be installed apart. From CUDA 13 on, CUB has a folder of its own.
	for _, part := range []string{"cuda_fp16.h", "cub/cub.cuh", "crt/mma.h", "nv/target"} {
		for _, dir := range near {
			for _, dir := range []string{dir, filepath.Join(dir, "cccl")} {
				if !holds(dirs, part) && exists(filepath.Join(dir, part)) {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return dirs
}

func holds(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, name)) })
}

// treeStamps returns the path and stamp of every file under the folders.
func treeStamps(dirs []string) (stamps []string) {
	for _, dir := range dirs {
		if slices.Contains(dirs, filepath.Dir(dir)) {
			continue
		}
		// What cannot be listed cannot be included.
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
			stamps = append(stamps, path, stamp(filepath.Join(dir, path)))
			return nil
		})
	}
	return stamps
}
