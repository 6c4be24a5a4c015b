package ui

import (
	"context"
	"io"
)

// An Icon is a stroked path on a 24-unit square, and a component. It always accompanies a text.
type Icon string

// The console's icons.
const (
	IconAdmin    Icon = "M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15 10"
	IconAgent    Icon = "M8 7h8a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4H8a4 4 0 0 1-4-4v-5a4 4 0 0 1 4-4zM12 7V3.5M9 12v1.5M15 12v1.5M10.5 16.5h3"
	IconBack     Icon = "M14.5 6l-6 6 6 6"
	IconBell     Icon = "M5 17l1.5-2.5V10a5.5 5.5 0 0 1 11 0v4.5L19 17zM10 20.5h4"
	IconBook     Icon = "M12 7c-2-1.7-5-2.2-8.5-1.5V18c3.5-.7 6.5-.2 8.5 1.5 2-1.7 5-2.2 8.5-1.5V5.5C17 4.8 14 5.3 12 7zM12 7v12.5"
	IconCalls    Icon = "M4 10.5v3M8 7v10M12 4v16M16 8.5v7M20 10.5v3"
	IconCheck    Icon = "M5.5 12.5l4.5 4.5 8.5-9.5"
	IconCross    Icon = "M7 7l10 10M17 7L7 17"
	IconDash     Icon = "M7 12h10"
	IconGlobe    Icon = "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM3.5 12h17M12 3.5c-4.5 4.5-4.5 12.5 0 17 4.5-4.5 4.5-12.5 0-17"
	IconGroup    Icon = "M12 4l8.5 4.25L12 12.5 3.5 8.25zM3.5 12.25L12 16.5l8.5-4.25M3.5 16.25L12 20.5l8.5-4.25"
	IconInfo     Icon = "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM12 11.5V16M12 8v.1"
	IconKey      Icon = "M7.5 8.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM11 12h9.5v3.5M16.5 12v2.5"
	IconLock     Icon = "M6 10.5h12V20H6zM8.5 10.5v-3a3.5 3.5 0 0 1 7 0v3"
	IconMarket   Icon = "M4 9.5L5.5 4h13L20 9.5c-1 3-4.3 3-5.3 0-1 3-4.4 3-5.4 0-1 3-4.3 3-5.3 0zM5.5 14.5V20h13v-5.5"
	IconNext     Icon = "M9.5 6l6 6-6 6"
	IconOverview Icon = "M4 10.5L12 4l8 6.5V20h-5v-3a3 3 0 0 0-6 0v3H4z"
	IconPause    Icon = "M9 6v12M15 6v12"
	IconPlay     Icon = "M8 5.5v13L18.5 12z"
	IconPlus     Icon = "M12 5.5v13M5.5 12h13"
	IconQuestion Icon = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.5 9.8a2.5 2.5 0 1 1 3.8 2.1c-.8.5-1.3.9-1.3 1.7M12 16.7v.1"
	IconSearch   Icon = "M10.5 4.5a6 6 0 1 0 0 12 6 6 0 0 0 0-12zM15 15l5 5"
	IconServer   Icon = "M12 3.5l8 4.25v8.5l-8 4.25-8-4.25v-8.5zM4 7.75L12 12l8-4.25M12 12v8.5"
	IconSettings Icon = "M4 8h8M17 8h3M4 16h3M12 16h8M14.5 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM9.5 13.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z"
	IconSpark    Icon = "M12 3.5c.8 5 3.5 7.7 8.5 8.5-5 .8-7.7 3.5-8.5 8.5-.8-5-3.5-7.7-8.5-8.5 5-.8 7.7-3.5 8.5-8.5z"
	IconSync     Icon = "M19.5 12a7.5 7.5 0 1 1-2.5-5.6l2 2.1M19.5 4v5h-5"
	IconTeam     Icon = "M9 5.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM3 19c.5-6 11.5-6 12 0M15.5 5.8a3 3 0 0 1 0 5.4M17.5 14.8c2 .7 3.3 2.1 3.5 4.2"
	IconTrash    Icon = "M5 7h14M9.5 7V4.5h5V7M7 7l.8 13h8.4L17 7"
	IconUser     Icon = "M12 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM5 20c.5-7 13.5-7 14 0"
	IconWarning  Icon = "M12 4l9 15.5H3zM12 10v4M12 16.7v.1"
)

// Render writes the icon as inline SVG. The empty Icon writes nothing.
func (i Icon) Render(_ context.Context, w io.Writer) error {
	if i == "" {
		return nil
	}
	_, err := io.WriteString(w, `<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="`+string(i)+`"/></svg>`)
	return err
}
