# What an editor shows for each key, by the model that has it.

config.Table:
  options: "Words for #BSUB lines."
  select: What goes inside select[ ].
  host_group: Hosts or host groups, for -m.
  application: A Docker profile, for -app.
