# What an editor shows for each key, by the model that has it.

config.Table:
  options: "More bsub options, written as #BSUB lines."
  select: The expression inside select[ ].
  host_group: Hosts or host groups, for -m.
  application: A Docker profile, for -app.
