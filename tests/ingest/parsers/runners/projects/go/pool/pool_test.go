package pool

import (
	"os"
	"testing"
)

// Fails until it has been tried this often.
func needs(t *testing.T, tries int) {
	marks, _ := os.ReadFile("marks")
	os.WriteFile("marks", append(marks, '.'), 0o644)
	if len(marks)+1 < tries {
		t.Errorf("got %d workers left, want 0", 2)
	}
}

func TestFill(t *testing.T) {}

func TestDrain(t *testing.T) {
	t.Run("idle", func(t *testing.T) {})
	t.Run("busy", func(t *testing.T) { needs(t, 3) })
}

func TestClose(t *testing.T) { t.Error("got an open pool") }
