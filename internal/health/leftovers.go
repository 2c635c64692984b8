package health

import (
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

func (a *assessment) addLeftovers() {
	for i, m := range a.Members {
		if m.InFile {
			a.Members[i].Leftovers = a.evidence.Machines[m.Name].Diagnosis.Leftovers
		}
	}
}

// DescribeLeftovers has a phrase for each. A spool that holds only the last few changes is not worth one.
func (m Member) DescribeLeftovers() (lines []string) {
	for _, l := range m.Leftovers {
		switch l.Kind {
		case member.DataSetAside:
			until := fmt.Sprintf("for %d days or more", member.DaysToKeep)
			if l.Keep {
				until = "until you delete it"
			} else if !l.Expires.IsZero() {
				until = "at least until " + l.Expires.Format(time.DateOnly)
			}
			lines = append(lines, fmt.Sprintf("%s of data that was set aside in %s, %s", Size(l.Bytes), l.Name, until))
		case member.SpoolFiles:
			if l.Bytes >= 1<<20 {
				lines = append(lines, fmt.Sprintf("%s of changes for the backups' store in %s", Size(l.Bytes), l.Name))
			}
		case member.ImageArchives:
			lines = append(lines, fmt.Sprintf("%s of image archives in %s", Size(l.Bytes), l.Name))
		case member.OtherImage:
			lines = append(lines, "the unused image "+l.Name)
		}
	}
	return lines
}
