terraform {
  required_version = ">= 1.5"
  required_providers {
    external = {
      source  = "hashicorp/external"
      version = ">= 2.3.2"
    }
  }
}

# One call for the whole cluster. It writes nothing, and gives the same bytes each time.
data "external" "etcdgen" {
  program = [var.program, "terraform"]
  query = {
    config      = var.config
    config_yaml = var.config_yaml
    secrets     = var.secrets
    client      = var.client
  }
}

locals {
  result  = data.external.etcdgen.result
  members = jsondecode(local.result.members)
}

# What a program prints while it succeeds is never shown, so this shows it.
check "warnings" {
  assert {
    condition     = local.result.warnings == ""
    error_message = local.result.warnings
  }
}
