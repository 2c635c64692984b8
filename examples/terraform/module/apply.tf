# With var.machines, this runs `etcdgen apply` whenever the cluster's files or its machines have changed.

locals {
  applies  = var.machines != null
  machines = local.applies ? var.machines : {}

  # Terraform reads less of YAML than etcdgen does, so the precondition below tells of a failure here.
  ssh_setting = try(yamldecode(file(var.config)).ssh.config, "")
  directory   = try(dirname(var.config), ".")
  ssh_config  = startswith(local.ssh_setting, "/") ? local.ssh_setting : "${local.directory}/${local.ssh_setting}"
  lock_file   = try("${replace(var.config, "/\\.[^./]*$/", "")}.lock", "")
  # Only this part of the lock file, which a renewal, a rotation or `certs revoke` changes. An apply does
  # only if it gives new keys to a name that has returned.
  certificates = try(yamldecode(file(local.lock_file)).certificates, null)

  # Each run writes the whole ssh config, which would lead a second cluster to this one's machines.
  other_clusters = [
    for lock in fileset(local.directory, "*.lock") : trimsuffix(lock, ".lock")
    if local.applies && lock != basename(local.lock_file)
  ]
  other_settings = {
    for name in flatten([for stem in local.other_clusters : ["${stem}.yaml", "${stem}.yml", "${stem}.json"]]) :
    name => try(yamldecode(file("${local.directory}/${name}")).ssh.config, "")
  }
  sharing = [
    for name, path in local.other_settings : name
    if try(path != "" && abspath(startswith(path, "/") ? path : "${local.directory}/${path}") == abspath(local.ssh_config), false)
  ]

  # The paths that outlive this run, as they would be in another checkout.
  here = "${abspath(".")}/"
  portable = {
    for name, path in { program = var.program, config = var.config, secrets = var.secrets, known_hosts = "${local.directory}/known_hosts" } :
    name => path == null ? "" : startswith(path, local.here) ? "./${trimprefix(path, local.here)}" : path
  }

  # etcdgen looks for a member at its ip, its hostname or its name.
  hosts = [for member in local.members : {
    member = member.name
    names  = join(" ", distinct(compact([member.name, member.hostname, member.ip])))
    id     = local.machines[member.name].id
    # A machine that is off may have lost its public address.
    ssh_host = local.machines[member.name].ssh_host == "" ? null : local.machines[member.name].ssh_host
  } if contains(keys(local.machines), member.name)]
}

# prevent_destroy takes no variable, so on the machines themselves it could only be lifted for all. This
# stands in for each. It would be replaced by a plan that does not know its machine's ID, which fails that plan.
resource "terraform_data" "protection" {
  for_each = local.machines

  triggers_replace = each.key == var.unprotect ? true : sha256(each.value.id) != ""

  lifecycle {
    prevent_destroy = true
  }
}

# This depends on its machine, so it is destroyed first, and a refusal spares the machine. A check
# in the plan would need the identity, and be out of date when a saved plan is applied.
resource "terraform_data" "quorum" {
  for_each = local.machines

  triggers_replace = each.value.id
  input = compact([
    local.portable.program, "member", "safe-to-destroy", "--may-have-left", local.portable.config,
    local.portable.secrets == "" ? "" : "--secrets=${local.portable.secrets}",
  ])

  provisioner "local-exec" {
    when        = destroy
    interpreter = self.input
    command     = each.key
  }

  # A machine that is spared keeps its age.
  depends_on = [terraform_data.created]
}

# When each machine was created. Only in its first hour is an unknown host key accepted.
resource "terraform_data" "created" {
  for_each = local.machines

  triggers_replace = each.value.id
  input            = timestamp()

  lifecycle {
    ignore_changes = [input]
  }
}

resource "terraform_data" "apply" {
  count = local.applies ? 1 : 0

  triggers_replace = {
    file = try(filesha256(var.config), "")
    # They follow the Butane files too.
    configs      = sha256(join("", [for member in local.members : local.result["ignition.${member.name}"]]))
    certificates = sha256(jsonencode(local.certificates))
    machines     = local.machines
  }

  # The identity for encrypted secrets comes from Terraform's own environment, so it is in no state or plan.
  provisioner "local-exec" {
    interpreter = ["sh"]
    command     = "${path.module}/apply.sh"
    environment = {
      TF_ETCDGEN_PROGRAM    = var.program
      TF_ETCDGEN_CONFIG     = var.config
      TF_ETCDGEN_SECRETS    = var.secrets == null ? "" : var.secrets
      TF_ETCDGEN_WAIT       = var.wait
      TF_ETCDGEN_SSH_CONFIG = local.ssh_config
      TF_ETCDGEN_SSH_DURING = templatefile("${path.module}/ssh_config.tftpl", {
        hosts       = local.hosts
        known_hosts = [abspath("${local.directory}/known_hosts")]
        new         = [for name, created in terraform_data.created : name if timecmp(timeadd(created.output, "1h"), timestamp()) > 0]
      })
      TF_ETCDGEN_SSH_AFTER = templatefile("${path.module}/ssh_config.tftpl", {
        hosts = local.hosts
        # As seen from the cluster file's directory, and from Terraform's.
        known_hosts = distinct(["known_hosts", trimprefix(local.portable.known_hosts, "./")])
        new         = []
      })
    }
  }

  depends_on = [var.after]

  lifecycle {
    precondition {
      condition     = local.ssh_setting != ""
      error_message = "With machines, give the cluster file as config, and put `ssh: {config: ssh_config}` in it. The module writes that file."
    }
    precondition {
      condition     = length(local.sharing) == 0
      error_message = "${join(" and ", local.sharing)} has the same ssh.config. The module writes that file, so name one for each cluster."
    }
    # Without it, no renewal or revocation would ever be applied.
    precondition {
      condition     = var.config == null || try(fileexists(local.lock_file), false)
      error_message = "The lock file is not beside config. If config is a symbolic link, give the real file's path; otherwise run `etcdgen render`."
    }
    precondition {
      condition     = toset(keys(local.machines)) == toset(local.members[*].name)
      error_message = "machines must have each member of the cluster file, and no other."
    }
  }
}
