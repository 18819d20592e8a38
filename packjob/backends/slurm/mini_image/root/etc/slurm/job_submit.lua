-- The submit filter of the strict cluster.
-- It counts jobs itself, because Slurm's own MaxSubmitJobs needs an accounting database.
local MAX_SUBMITTED = {short = 4}
-- Slurm refreshes slurm.jobs at most once a second, so it may lack the jobs just accepted.
local latest = {time = 0, count = 0}

local function size(array)
    local first, last = string.match(array or "", "^(%d+)-(%d+)")
    return first and last - first + 1 or 1
end

local function submitted(partition)
    local count = 0
    for _, job in pairs(slurm.jobs) do
        if job.partition == partition and job.job_state % 256 < 3 then -- not yet ended
            count = count + math.max(job.array_task_cnt or 1, 1)
        end
    end
    return os.time() - latest.time > 1 and count or math.max(count, latest.count)
end

function slurm_job_submit(job)
    if job.min_mem_per_node and job.comment ~= "exempt" then
        slurm.log_user("This cluster does not support --mem.")
        return slurm.ERROR
    end
    local limit = MAX_SUBMITTED[job.partition]
    if limit then
        local count = submitted(job.partition) + size(job.array_inx)
        if count > limit then
            slurm.log_user("QOSMaxSubmitJobPerUserLimit")
            return slurm.ESLURM_ACCOUNTING_POLICY
        end
        latest = {time = os.time(), count = count}
    end
    return slurm.SUCCESS
end

function slurm_job_modify()
    return slurm.SUCCESS
end
