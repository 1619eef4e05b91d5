// Package manual tests the README and the pages under docs: their links, and their Go examples.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

var (
	repository = os.DirFS(root)

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
	pagePath    = regexp.MustCompile(`docs/[\w/-]+\.md`)
)

// readFiles returns the text of the repository's files that have one of the extensions, by path.
func readFiles(t *testing.T, extensions ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "dist" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains(extensions, path.Ext(name)):
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		files[name] = string(text)
		return err
	})
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

// link is a relative link, with its file given from the repository's root.
type link struct{ file, anchor string }

func linksOf(page, text string) (links []link) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		target, anchor, _ := strings.Cut(match[1], "#")
		file := page
		if target != "" {
			file = path.Join(path.Dir(page), target)
		}
		links = append(links, link{file, anchor})
	}
	return links
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(text string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor = fmt.Sprintf("%s-%d", anchor, repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestEveryLinkResolves(t *testing.T) {
	pages := readFiles(t, ".md")
	for page, text := range pages {
		for _, l := range linksOf(page, text) {
			if _, err := fs.Stat(repository, l.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, l.file)
				continue
			}
			target, isPage := pages[l.file]
			if isPage && l.anchor != "" && !slices.Contains(anchorsOf(target), l.anchor) {
				t.Errorf("%s links to %s, which has no heading #%s", page, l.file, l.anchor)
			}
		}
	}
}

func TestEveryPageIsReachableFromTheREADME(t *testing.T) {
	pages := readFiles(t, ".md")
	reached := []string{"README.md"}
	for i := 0; i < len(reached); i++ {
		for _, l := range linksOf(reached[i], pages[reached[i]]) {
			if !slices.Contains(reached, l.file) {
				reached = append(reached, l.file)
			}
		}
	}
	for page := range pages {
		if strings.HasPrefix(page, "docs/") && !slices.Contains(reached, page) {
			t.Errorf("no chain of links leads from the README to %s", page)
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	for file, text := range readFiles(t, ".go", ".html", ".sql", ".yaml", ".yml") {
		for _, page := range pagePath.FindAllString(text, -1) {
			_, err := fs.Stat(repository, page)
			assert.NoError(t, err, "in %s", file)
		}
	}
}
