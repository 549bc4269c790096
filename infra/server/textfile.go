package server

import (
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a file that a person may have saved, with a byte order mark or as UTF-16.
func readText(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}

func readSecret(file string) (string, error) {
	text, err := readText(file)
	return strings.TrimSpace(string(text)), err
}
