package sweep

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/dagbench/dagbench/harness/result"
)

// A Journal is a folder with a results file for each finished point of a sweep.
type Journal string

// Digest returns a short name that only this data has.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// OpenJournal returns the journal of the sweep with that key, in the cache folder.
func OpenJournal(key string) (Journal, error) {
	cache := os.Getenv("DAGBENCH_CACHE")
	if cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(dir, "dagbench")
	}
	return Journal(filepath.Join(cache, "sweep-"+key)), nil
}

func (j Journal) path(workload string) string {
	return filepath.Join(string(j), Digest([]byte(workload))+".json")
}

// Read returns a finished point, or nil if it is missing, damaged or not of these backends.
func (j Journal) Read(workload string, backends []string) *result.File {
	data, err := os.ReadFile(j.path(workload))
	var f result.File
	if err != nil || json.Unmarshal(data, &f) != nil || !slices.EqualFunc(f.Rows, backends, func(r result.Row, backend string) bool {
		return r.Workload == workload && r.Backend == backend && (r.Status == result.OK) == (r.Timing != nil)
	}) {
		return nil
	}
	return &f
}

// Write stores a point, whole or not at all.
func (j Journal) Write(workload string, point *result.File) error {
	data, err := json.Marshal(point)
	if err == nil {
		err = os.MkdirAll(string(j), 0o755)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(j.path(workload), data, 0o644, renameio.WithTempDir(string(j)))
}

// Clear forgets every point.
func (j Journal) Clear() error { return os.RemoveAll(string(j)) }
