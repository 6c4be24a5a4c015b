//go:build unix

package cause

// systemLanguage adds nothing to the locale's variables.
func systemLanguage() string { return "" }
