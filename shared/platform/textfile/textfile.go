// Package textfile reads text as editors and shells save it: in UTF-8, with or
// without a byte order mark, or in UTF-16 with one.
package textfile

import (
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r's text in UTF-8, without its byte order mark. Text that has
// no mark is passed through unchanged, even if it is not valid UTF-8.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read returns the text of the named file, as NewReader decodes it.
func Read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(NewReader(file))
}

// ReadSecret returns the text of the named file without the white space around it.
func ReadSecret(name string) (string, error) {
	text, err := Read(name)
	return strings.TrimSpace(string(text)), err
}

// TrimMark removes a leading byte order mark from text that is already decoded, such
// as a file's content in a JSON string, or a line where two files were concatenated.
func TrimMark(text string) string { return strings.TrimPrefix(text, "\ufeff") }
