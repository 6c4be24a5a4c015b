//go:build !linux

package limits_test

import "testing"

func limitData(t *testing.T, _, _ int) { t.Fatal("only Linux can cap another process") }

var limitDescriptors = limitData
