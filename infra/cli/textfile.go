package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/shared/platform/textfile"
)

// maxTextBytes is the API's limit on a whole request.
const maxTextBytes = 64 << 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a small text file, and converts its line ends to LF.
func readText(file io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxTextBytes+1))
	text := string(raw)
	switch {
	case err != nil:
		return "", usage("%w", err)
	case len(text) > maxTextBytes:
		return "", usage("the input is over 64 KiB")
	case !utf8.ValidString(text), strings.Contains(text, "\x00"): // UTF-16 without its mark passes for UTF-8.
		return "", usage("the input is not UTF-8 text")
	}
	return lineEnds.Replace(text), nil
}

func fromFile[T any](path string, read func(io.Reader) (T, error)) (T, error) {
	var none T
	file, err := os.Open(path)
	if err != nil {
		return none, usage("%w", err)
	}
	defer file.Close()
	content, err := read(file)
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}
