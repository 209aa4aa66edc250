from django.urls import path

from controlplane.credentials import pages

urlpatterns = [
    path("keys", pages.keys, name="keys"),
    path("keys/<int:key_id>/remove", pages.remove, name="remove-key"),
]
