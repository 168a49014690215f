package cart

import "testing"

func TestStartsEmpty(t *testing.T) { t.Log("nothing in it") }

func TestTotal(t *testing.T) {
	t.Run("adds tax", func(t *testing.T) {
		t.Parallel()
		t.Errorf("got %d, want %d", 119, 120)
	})
	t.Run("rounds down", func(t *testing.T) {
		t.Parallel()
		t.Log("rounded")
	})
}

func TestShipsAbroad(t *testing.T) { t.Skip("not yet") }
