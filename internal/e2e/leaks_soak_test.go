//go:build soak

package e2e

import (
	"fmt"
	"testing"
)

func TestSoakRandomDDLKeepsTheShape(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { testRandomDDLKeepsTheShape(t, 100+seed, 80) })
	}
}

func TestDifferentialUnderRulesWithManySeeds(t *testing.T) { runSeedsUnderRules(t, 3, 40) }
