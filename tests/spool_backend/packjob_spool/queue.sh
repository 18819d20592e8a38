#!/bin/sh
# A queue in the folder `spool`, which runs submitted/job-0.sh, job-1.sh and so on in turn.
# Usage: queue.sh submit COUNT | status POSITION... | cancel POSITION...
# Whoever first makes the link N.pid decides whether job N starts. The runner and its job hold a
# lock on the folder for as long as either lives.
set -u
action=$1
shift

case $action in
    submit)
        mkdir spool.new && exec 5<spool.new && flock 5 && mv spool.new spool || exit
        setsid sh "$0" run "$1" </dev/null >/dev/null 2>&1 &
        echo $!
        ;;
    run)
        for job in $(seq 0 $(($1 - 1))); do
            # shellcheck disable=SC2016 # the inner shell expands them
            sh -c 'ln -s $$ "spool/$0.pid" && exec sh "submitted/job-$0.sh"' "$job"
            touch "spool/$job.ended"
        done
        ;;
    cancel)
        for job; do
            [ ! -e "spool/$job.ended" ] || continue
            touch "spool/$job.cancelled"
            ln -s none "spool/$job.pid" 2>/dev/null || kill "$(readlink "spool/$job.pid")" || :
        done
        ;;
    status)
        [ -d spool ] || exit 0
        is_alive=yes
        ! flock --nonblock --shared spool true || is_alive=no
        for job; do
            pid=$(readlink "spool/$job.pid")
            if [ "$is_alive" = yes ] && [ ! -e "spool/$job.ended" ] && [ "$pid" != none ]; then
                if [ -n "$pid" ]; then echo running; else echo queued; fi
            elif [ -e "spool/$job.cancelled" ]; then
                echo cancelled
            else
                echo lost
            fi
        done
        ;;
esac
