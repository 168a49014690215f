package slow

import (
	"testing"
	"time"
)

func TestConnects(t *testing.T) { time.Sleep(time.Minute) }
