#!/bin/sh
# Runs $COMMAND, so that one image of a root filesystem serves for many commands.
command=$COMMAND
unset COMMAND
eval "$command"
