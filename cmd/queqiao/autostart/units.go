package autostart

import (
	"fmt"
	"html"
	"strings"
)

// The library's own files would signal the database along with Queqiao, wait two minutes to restart, and misread
// "%" and "$" in a path. It takes these as templates, so "{" is escaped too.

const unitMark = "# Written by `queqiao service install`.\n"

var systemdEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "{", `\x7b`)

func systemdUnit(command []string, account string) string {
	words := make([]string, len(command))
	for i, word := range command {
		if i > 0 { // systemd expands no variable in the program's path
			word = strings.ReplaceAll(word, "$", "$$")
		}
		words[i] = `"` + systemdEscapes.Replace(word) + `"`
	}
	return fmt.Sprintf(unitMark+`[Unit]
Description=%s
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=%s
User=%s
Restart=on-failure
RestartSec=5
# Only Queqiao gets SIGTERM, so that its database and stdio servers last until calls have drained.
KillMode=mixed
TimeoutStopSec=90
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`, description, strings.Join(words, " "), account)
}

func launchdJob(command []string, account string) string {
	text := func(value string) string {
		return "<string>" + strings.ReplaceAll(html.EscapeString(value), "{", "&#123;") + "</string>"
	}
	var words strings.Builder
	for _, word := range command {
		words.WriteString(text(word))
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key>%s
	<key>ProgramArguments</key><array>%s</array>
	<key>UserName</key>%s
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><true/>
	<key>ExitTimeOut</key><integer>90</integer>
</dict>
</plist>
`, text(serviceName), &words, text(account))
}
