package cause

import (
	"cmp"
	"sync"

	"golang.org/x/sys/windows"
)

// systemLanguage returns the user's display language, such as "zh-CN". Windows sets no locale variable.
var systemLanguage = sync.OnceValue(func() string {
	preferred, _ := windows.GetUserPreferredUILanguages(windows.MUI_LANGUAGE_NAME) // with none, it is English
	return cmp.Or(preferred...)
})
