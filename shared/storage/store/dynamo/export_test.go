package dynamo

import "time"

func (s *Store) SetTimeout(timeout time.Duration) { s.timeout = timeout }
