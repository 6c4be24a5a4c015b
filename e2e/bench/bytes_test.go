package main

import "testing"

// Bytes do not depend on the machine, so this holds the published figures.
func TestTheModelReadsLess(t *testing.T) {
	t.Parallel()
	bridges, err := builtInBridges(nil, false)
	if err != nil {
		t.Fatal(err)
	}
	readings, err := readAll(t.Context(), bridges[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	sent, usual, kept := total(readings[0].bytes), total(readings[1].bytes), total(readings[2].bytes)
	if usual*100 > sent*70 || kept*100 > sent*25 {
		t.Errorf("of %d bytes, the model reads %d by default and %d with keep", sent, usual, kept)
	}
}
