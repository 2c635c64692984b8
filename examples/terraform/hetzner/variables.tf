variable "snapshot_id" {
  description = "The image of new members: a snapshot made from the Hetzner image of the os in cluster.yaml."
  type        = string
}

variable "ssh_cidrs" {
  description = "The networks from which SSH is allowed, such as [\"203.0.113.7/32\"]."
  type        = set(string)
}

variable "name" {
  description = "What the resources are named after."
  type        = string
  default     = "etcd"
}

variable "location" {
  description = "Hetzner's name for the location of new members."
  type        = string
  default     = "fsn1"
}

variable "network_zone" {
  description = "The network zone that the location lies in."
  type        = string
  default     = "eu-central"
}

variable "cidr" {
  description = "The private network's addresses."
  type        = string
  default     = "10.20.0.0/24"
}

variable "server_type" {
  description = "The size of new members."
  type        = string
  default     = "ccx13"
}

variable "unprotect" {
  description = "The one member whose machine this run may replace, such as etcd-2."
  type        = string
  default     = null
}
