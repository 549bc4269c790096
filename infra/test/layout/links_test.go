package layout

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link        = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	text, err := fs.ReadFile(repository, page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages, err := fs.Glob(repository, "docs/*.md")
	require.NoError(t, err)
	readme := prose(t, "README.md")
	for _, page := range pages {
		assert.True(t, strings.Contains(readme, "("+page+")"), "the README does not list %s", page)
	}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			file, anchor := match[1], match[2]
			if strings.Contains(file, "://") {
				continue
			}
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, target)
			}
		}
	}
}
