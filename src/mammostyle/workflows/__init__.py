"""A module per verb: settings in, a result out. Nothing here prints or exits."""
