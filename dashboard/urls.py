from django.contrib import admin
from django.urls import include, path

from dashboard import agent_download

urlpatterns = [
    path("agent.pyz", agent_download.agent, name="agent-download"),
    path("admin/", admin.site.urls),
    path("", include("dashboard.api.urls")),
    path("", include("dashboard.pages.urls")),
]
