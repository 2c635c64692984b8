// Package heal tests what the agents do with nobody present: they end a full quota, and repair a corrupt member.
package heal
