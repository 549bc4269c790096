package samtemplate

import (
	"fmt"
	"math"
	"strconv"
)

// CheckParameter refuses a name that the template lacks, and a number outside
// its bounds. CloudFormation refuses both, and MiniStack neither.
func (t *Template) CheckParameter(name, value string) error {
	definition := struct {
		Type               string
		MinValue, MaxValue float64
	}{MinValue: math.Inf(-1), MaxValue: math.Inf(1)}
	if err := t.Decode(&definition, "Parameters", name); err != nil || definition.Type != "Number" {
		return err
	}
	switch number, err := strconv.ParseFloat(value, 64); {
	case err != nil || math.IsNaN(number):
		return fmt.Errorf("the parameter %s must be a number, not %q", name, value)
	case number < definition.MinValue:
		return fmt.Errorf("the parameter %s must be at least %v", name, definition.MinValue)
	case number > definition.MaxValue:
		return fmt.Errorf("the parameter %s must be at most %v", name, definition.MaxValue)
	}
	return nil
}
