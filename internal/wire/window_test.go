package wire

import (
	"net"
	"testing"
)

func TestWindowsShareOneBudget(t *testing.T) {
	var budget windowBudget
	first, _ := budget.newShare()
	second, _ := budget.newShare()
	if first.ReserveMemory(maxGrowth, 128) != nil || second.ReserveMemory(1, 128) == nil {
		t.Fatal("one stream must be able to take the budget, and leave none")
	}
	first.Done()
	first.Done()
	if first.ReserveMemory(1, 128) == nil || second.ReserveMemory(maxGrowth, 128) != nil || second.ReserveMemory(1, 128) == nil {
		t.Fatal("a stream that ends must give back what it took, once, and take no more")
	}
}

func TestOpeningAStreamTakesNothingOfTheBudget(t *testing.T) {
	ours, theirs := net.Pipe()
	runner, err := RunnerSide(theirs)
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	gateway, err := GatewaySide(ours, false)
	if err != nil {
		t.Fatal(err)
	}
	defer gateway.Close()
	for range 200 {
		if _, err := gateway.OpenStream(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := runner.AcceptStream(); err != nil {
			t.Fatal(err)
		}
	}
}
