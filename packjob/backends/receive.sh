#!/bin/sh
# Hands the outputs of earlier steps to a unit, as hard links in its folder .received.
# Usage: receive.sh                  in the folder of the unit PACKJOB_UNIT
#        receive.sh is-done FOLDER   succeeds if the exit record there says so
#        receive.sh blocked          in a batch's folder; prints the units that cannot start
#        receive.sh keep             in a run's folder, with lines like those of `take` on stdin
#
# Each line of needs.tsv starts with a unit's name, or with * for all. Then follows one of
#   wait FOLDER                 the unit in that folder of the run has to be done
#   take FOLDER PATH TARGET     hand over one of its outputs; the folder `best` is the winner's
#   compare FOLDER              it may win
#   max|min METRIC STEP         choose the winner
set -u
export LC_ALL=C
needs=${0%/*}/needs.tsv tab=$(printf '\t') candidates=''

is_done() {
    [ "$(grep -csxE ' *"(exit_code": 0|problem": null|cause": null),?' -- "$1/exit.json")" = 3 ]
}

# The job may have left links among its outputs, and none may lead this script to other files.
take() { # UNIT_FOLDER PATH TARGET
    top=$(cd -P -- "$1" 2>/dev/null && pwd) || return
    # The last outputs stay in the scratch folder if earlier ones were fetched into their place.
    if [ -d "$top/scratch/results/outputs" ]; then top=$top/scratch/results; fi
    source=$top/outputs/$2
    [ "$(realpath -e -- "$source" 2>/dev/null)" = "${source%/.}" ] || return 1
    mkdir -p -- "${3%/*}" &&
        { cp -alT -- "$source" "$3" 2>/dev/null || cp -aT --remove-destination -- "$source" "$3"; } &&
        find "$3" ! -type f ! -type d -delete || return 2
}

# Prints a file that an earlier `take` has put where this one would put another.
clash() { # UNIT_FOLDER PATH TARGET
    [ -n "$(ls -A -- "$3" 2>/dev/null)" ] || return 0
    (cd -- "$1/outputs/$2" 2>/dev/null && find . -type f) | while IFS= read -r name; do
        [ ! -e "$3/$name" ] || { printf '%s\n' "${name#./}" && break; }
    done
}

# Prints the value and the folder of the best candidate. Among equals, that is the first.
choose() { # max|min METRIC
    for folder in $candidates; do
        [ ! -f "../../$folder/scores.tsv" ] || while IFS=$tab read -r name value; do
            case $value in *[!-+.0-9einf]*) continue ;; esac
            [ "$name" != "$2" ] || echo "$value $folder"
        done <"../../$folder/scores.tsv"
    done | if [ "$1" = max ]; then sort -sgr -k 1,1; else sort -sg -k 1,1; fi | head -n 1
}

# The agent reports it, so that the unit gets an exit record.
give_up() { printf '%s\n' "$*" >.received/problem && exit; }

receive() {
    while IFS=$tab read -r _ action first second third; do
        case $action in
            wait) is_done "../../$first" || { (give_up "${first#*/} is not done"); exit 1; } ;;
            compare) candidates="$candidates $first" ;;
            max | min)
                winner=$(choose "$action" "$first")
                [ -n "$winner" ] || give_up "best: no unit of $second gave a number for the metric" \
                    "\"$first\". Have them write it to metrics.json, or name one that" \
                    "\`packjob results\` shows."
                printf 'the best unit of %s is %s, with %s = %s\n' \
                    "$second" "${winner#*,}" "$first" "${winner% *}" >>.received/.notes
                ;;
            take)
                [ "$first" != best ] || first=${winner#* }
                name=$(clash "../../$first" "$second" ".received/files/$third")
                [ -z "$name" ] || give_up "inputs: ${first#*/} and another step both have $name." \
                    "Name the files to take, as step:NAME/PATH, or have one step rename it."
                take "../../$first" "$second" ".received/files/$third" || case $? in
                    1) give_up "inputs: ${first#*/} left no output $second. Correct the path, or" \
                        "add it to that step's \`outputs\`." ;;
                    *) exit 0 ;;
                esac
                ;;
        esac
    done
    mv .received/.notes .received/notes # which shows that nothing is missing
}

case ${1-} in
    is-done) is_done "$2" ;;
    blocked)
        while IFS=$tab read -r unit action folder _; do
            [ "$action" != wait ] || is_done "../$folder" || printf '%s\n' "$unit"
        done <"$needs"
        ;;
    keep) # prints the targets whose sources are missing
        while IFS=$tab read -r folder path target; do
            take "$folder" "$path" "$target" || printf '%s\n' "$target"
        done
        ;;
    *)
        rm -rf .received && mkdir -p .received/files && : >.received/.notes || exit
        grep -F -e "*$tab" -e "${PACKJOB_UNIT:?}$tab" -- "$needs" | while IFS= read -r line; do
            case ${line%%"$tab"*} in \* | "$PACKJOB_UNIT") printf '%s\n' "$line" ;; esac
        done | receive
        ;;
esac
