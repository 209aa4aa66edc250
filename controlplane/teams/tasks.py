from celery import shared_task

from controlplane.teams import notices

shared_task(name="teams.deliver_notices")(notices.deliver)
