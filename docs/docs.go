// Package docs holds the manual, so that the console can show it with no network.
package docs

import "embed"

// Files are the pages in Markdown, and what they link to.
//
//go:embed *
var Files embed.FS
