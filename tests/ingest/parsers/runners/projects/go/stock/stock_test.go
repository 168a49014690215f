package stock

import "testing"

func TestCounts(t *testing.T) {
	var shelves map[string]int
	shelves["top"]++
}
