package broken

import "testing"

func TestHasStock(t *testing.T) { warehouse() }
