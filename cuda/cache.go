package cuda

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// An entry on disk is a Binary in gob followed by its SHA-256. The cache only
// saves time, so an entry that cannot be read or written is passed over.

func cacheKey(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

func cachePath(key string) (path string, ok bool) {
	if dir := os.Getenv("DAGBENCH_CACHE"); dir != "" {
		return filepath.Join(dir, key), true
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "dagbench", key), err == nil
}

func readCache(key string) *Binary {
	path, ok := cachePath(key)
	if !ok {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	body, sum := data[:len(data)-sha256.Size], data[len(data)-sha256.Size:]
	var b Binary
	if sha256.Sum256(body) != [sha256.Size]byte(sum) || gob.NewDecoder(bytes.NewReader(body)).Decode(&b) != nil {
		return nil
	}
	return &b
}

func writeCache(key string, b *Binary) {
	path, ok := cachePath(key)
	var body bytes.Buffer
	if !ok || gob.NewEncoder(&body).Encode(b) != nil || os.MkdirAll(filepath.Dir(path), 0o755) != nil {
		return
	}
	sum := sha256.Sum256(body.Bytes())
	_ = renameio.WriteFile(path, append(body.Bytes(), sum[:]...), 0o644)
}
