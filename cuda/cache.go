package cuda

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"os"

	"github.com/dagbench/dagbench/internal/cache"
	"github.com/dagbench/dagbench/internal/include"
)

// An entry on disk is a Binary in gob followed by its SHA-256. The cache only
// saves time, so an entry that cannot be read or written is passed over.

// sourceKey covers the settings and all the text that the compiler may read, unless that cannot be known.
func sourceKey(settings, source string, headers []Header) (key string, ok bool) {
	sources := []include.File{{Text: source}}
	var parts []string
	for _, h := range headers {
		sources, parts = append(sources, include.File(h)), append(parts, h.Name, h.Text)
	}
	onDisk, ok := include.Headers(sources...)
	for _, h := range onDisk {
		parts = append(parts, h.Text)
	}
	sum := sha256.New()
	for _, part := range append(parts, source, settings) {
		fmt.Fprint(sum, len(part), " ", part)
	}
	return hex.EncodeToString(sum.Sum(nil)), ok
}

// stamp tells apart builds of a library, since a wheel's has no patch level in its name.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), "@", info.ModTime().Unix())
}

func readCache(key string) *Binary {
	data, err := cache.Read(key)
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
	var body bytes.Buffer
	if gob.NewEncoder(&body).Encode(b) == nil {
		sum := sha256.Sum256(body.Bytes())
		cache.Write(key, append(body.Bytes(), sum[:]...))
	}
}
